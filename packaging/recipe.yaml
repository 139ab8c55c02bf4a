# For rattler-build, through `packaging/package.sh conda`. That puts the installed build in ../files, and appends the
# requirements, which it reads off the executables.
context:
  variant: ${{ env.get("GRADMARK_BACKEND") }}

package:
  name: gradmark
  version: ${{ env.get("GRADMARK_VERSION") }}

source:
  path: ../files
  use_gitignore: false

build:
  string: ${{ variant }}_0
  script: cp -R bin libexec share "$PREFIX"
  dynamic_linking:
    # They already look in ../lib. There is no host environment to check them against; the test below does that.
    binary_relocation: false
    missing_dso_allowlist: ["*"]

tests:
  - script:
      - gradmark --version | grep -x "variant ${{ variant }}"
      - gradmark train mnist-mlp --steps 2 --device cpu

about:
  summary: Measures how fast a machine or a cluster trains and serves neural networks
  license: Apache-2.0
  license_file:
    - share/doc/gradmark/LICENSE
    - share/doc/gradmark/THIRD-PARTY-NOTICES.txt
