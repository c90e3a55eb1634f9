"""Makes calls on one grpcio channel, for a Go test that encodes and decodes the messages.

Usage: channel.py TARGET SERVICE_CONFIG COMPRESSION

Each line of standard input is a call, in JSON. Its answer is a line of standard output.
"""

import base64
import json
import sys

import grpc


def answer(channel, call):
    # On the wire, a unary call is a stream with one reply.
    replies = channel.unary_stream(call["method"])(base64.b64decode(call["request"]), timeout=call["timeout"])
    try:
        return {"reply": base64.b64encode(next(replies)).decode()}
    except grpc.RpcError as error:
        status = dict(error.trailing_metadata() or ()).get("grpc-status-details-bin", b"")
        return {"code": error.code().value[0], "message": error.details(), "status": base64.b64encode(status).decode()}
    finally:
        replies.cancel()


def main(target, config, compression):
    options = [("grpc.service_config", config), ("grpc.enable_http_proxy", 0)]
    with grpc.insecure_channel(target, options, grpc.Compression[compression]) as channel:
        for line in sys.stdin:
            print(json.dumps(answer(channel, json.loads(line))), flush=True)


main(*sys.argv[1:])
