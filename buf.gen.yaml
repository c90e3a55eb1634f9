version: v2
plugins:
  - local: bin/protoc-gen-go
    out: proto
    opt: paths=source_relative
  - local: bin/protoc-gen-go-grpc
    out: proto
    opt: paths=source_relative
inputs:
  - directory: .
    paths:
      - proto/stockshard
