---
# ansible-builder build --tag triage-ee. The collection itself comes with the AWX project.
version: 3
images:
  base_image:
    name: almalinux:9
dependencies:
  python_interpreter:
    package_system: python3.12
    python_path: /usr/bin/python3.12
  ansible_core:
    # Later releases cannot run modules on hosts with Python 3.8.
    package_pip: ansible-core~=2.19.0
  ansible_runner:
    package_pip: ansible-runner
  python: requirements.txt
  system: meta/bindep.txt
additional_build_steps:
  append_final:
    # For nodes of another architecture than the image's.
    - >-
      RUN for machine in x86_64 aarch64; do
      $PYCMD -m pip download py-spy --no-deps --platform manylinux2014_$machine -d /usr/share/gpuops.triage || exit 1; done
