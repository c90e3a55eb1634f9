version: v2
modules:
  - path: proto
lint:
  use:
    - STANDARD
    - COMMENT_RPC
    - COMMENT_SERVICE
  ignore:
    - proto/google
  ignore_only:
    # Reasons are spelled exactly as in google.rpc.ErrorInfo.
    ENUM_VALUE_PREFIX:
      - proto/stockshard/v1/errors.proto
breaking:
  use:
    - FILE
