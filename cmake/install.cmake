# What `cmake --install` puts in place. Every package starts from this.
install(TARGETS gradmark DESTINATION bin)
install(TARGETS gradmark-worker DESTINATION libexec)
install(FILES README.md LICENSE DESTINATION share/doc/gradmark)
install(DIRECTORY docs DESTINATION share/doc/gradmark)

# Installs what gradmark prints for these arguments.
function(gradmark_install_output folder name arguments)
  set(file ${PROJECT_BINARY_DIR}/generated/${name})
  install(CODE "execute_process(COMMAND \"$<TARGET_FILE:gradmark>\" ${arguments} OUTPUT_FILE \"${file}\"
                                COMMAND_ERROR_IS_FATAL ANY)")
  install(FILES ${file} DESTINATION ${folder})
endfunction()

gradmark_install_output(share/man/man1 gradmark.1 --man-page)
gradmark_install_output(share/bash-completion/completions gradmark.bash "--completion bash")
gradmark_install_output(share/zsh/site-functions _gradmark "--completion zsh")
gradmark_install_output(share/fish/vendor_completions.d gradmark.fish "--completion fish")
