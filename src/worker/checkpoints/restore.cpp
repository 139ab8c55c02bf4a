#include "worker/checkpoints/restore.h"

#include "data/checkpoints/reader.h"
#include "worker/checkpoints/place.h"

namespace gradmark {

TrainingPosition restore_state(const ResolvedCase& resolved, SupervisorChannel& channel, Workload& workload,
                               Measurements& measured) {
  channel.progress("restoring the checkpoint");
  const std::string path = resolved.settings.checkpoints.restore.value_or("");
  const CheckpointReader reader(path);
  TrainingPosition position = position_in(reader.index().training, resolved, measured);
  const Placement& placement = resolved.placement;
  std::vector<fs::path> files;
  for (size_t rank = placement.host.index; rank < reader.index().files.size(); rank += placement.host.count)
    files.push_back(reader.file_of(rank));

  CheckpointPlace place(path, resolved, channel);
  const CheckpointPlace::Reading reading = place.read_cold(files, reader.index().bytes(), [&] {
    std::vector<float> values;
    for (const StatePiece& piece : workload.state_pieces()) {
      values.resize(std::max<size_t>(values.size(), piece.count));
      reader.read(stored_form(piece, resolved.graph),
                  {reinterpret_cast<char*>(values.data()), piece.count * sizeof(float)});
      piece.write(std::span(values).first(piece.count));
    }
    // A rank that is new keeps the seed of its own.
    if (const std::string name = generator_name(placement.rank); reader.has(name))
      position.counts.generator = reader.read_whole(name);
    workload.resume(position.steps, position.counts);
  });
  place.remark_on(reading, measured);
  CheckpointFacts& facts = measured.checkpoint;
  place.describe(facts);
  facts.bytes = reader.index().bytes();
  facts.read_seconds = reading.seconds;
  facts.cold_proof = reading.proof;
  facts.restored_step = position.steps;
  return position;
}

}  // namespace gradmark
