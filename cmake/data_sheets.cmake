# The GPUs' data sheets, and the floors of an acceptance test.
gradmark_embed(gm_machine data_sheets ${PROJECT_SOURCE_DIR}/src/machine/data_sheets.yaml)
gradmark_embed(gm_machine floors ${PROJECT_SOURCE_DIR}/src/machine/floors.yaml)
target_link_libraries(gm_machine PRIVATE yaml-cpp::yaml-cpp)
