#include "graph/blocks.h"

#include "base/contains.h"
#include "base/text/text.h"

namespace gradmark {
namespace {

// "h.3", of "h.3.mlp.c_fc". Empty if no part is a number.
std::string numbered_scope(const std::string& name) {
  std::string scope;
  for (const std::string& part : split(name, '.')) {
    scope += part + '.';
    if (parse_number<int>(part)) return scope;
  }
  return "";
}

}  // namespace

std::vector<Block> blocks_of(const Graph& graph) {
  const std::vector<bool> needed = graph.needed_for(graph.loss);
  std::vector<int> block_of(graph.nodes.size(), -1);
  std::vector<Block> blocks;
  std::string scope;
  for (int id = 0; id <= graph.loss; ++id) {
    const Node& node = graph.nodes[id];
    if (!needed[id] || node.is<op::Input>()) continue;
    if (const std::string own = numbered_scope(node.name); blocks.empty() || own != scope) {
      blocks.emplace_back();
      scope = own;
    }
    Block& block = blocks.back();
    block_of[id] = static_cast<int>(blocks.size()) - 1;
    block.nodes.push_back(id);
    block.parameters.insert(block.parameters.end(), node.parameters.begin(), node.parameters.end());
    block.needs_gradient = block.needs_gradient || node.needs_gradient;
    for (const int input : node.inputs) {
      const int source = block_of[input];
      if (source == block_of[id] || contains(block.inputs, input)) continue;
      block.inputs.push_back(input);
      if (source >= 0 && !contains(blocks[source].outputs, input)) blocks[source].outputs.push_back(input);
    }
  }
  if (!blocks.empty()) blocks.back().outputs.push_back(graph.loss);
  return blocks;
}

std::vector<int> owners_of(const Graph& graph, const std::vector<Block>& blocks) {
  std::vector<int> owners(graph.parameters.size());
  std::vector<bool> seen(owners.size());
  for (int block = 0; block < std::ssize(blocks); ++block) {
    for (const int index : blocks[block].parameters) {
      owners[index] = seen[index] && owners[index] != block ? kSeveralBlocks : block;
      seen[index] = true;
    }
  }
  return owners;
}

}  // namespace gradmark
