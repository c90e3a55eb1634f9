version: v2
plugins:
  - local: bin/protoc-gen-go
    out: proto
    opt: paths=source_relative
  - local: bin/protoc-gen-go-grpc
    out: proto
    opt: paths=source_relative
  - local: bin/protoc-gen-openapiv2
    out: proto
    strategy: all
    opt:
      - generate_unbound_methods=true
      - json_names_for_fields=false
      - allow_merge=true
      - merge_file_name=stockshard/v1/stockshard
    # Streams are served only over gRPC.
    exclude_types:
      - stockshard.v1.StockService.WatchReservation
      - stockshard.v1.StockService.WatchChanges
      - stockshard.v1.AdminService.ExportReservations
inputs:
  - directory: .
    paths:
      - proto/stockshard
