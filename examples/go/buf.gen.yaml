version: v2
inputs:
  - directory: ../../protos
# The protos name no Go package, so that each module can have its own.
managed:
  enabled: true
  override:
    - file_option: go_package_prefix
      value: example.com/backend/gen
plugins:
  - { local: protoc-gen-go, out: gen, opt: paths=source_relative }
  - { local: protoc-gen-go-grpc, out: gen, opt: paths=source_relative }
