// A client of StockService's unary calls, made from the proto files at run time.
import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

import grpc from "@grpc/grpc-js";
import { loadSync } from "@grpc/proto-loader";

const here = fileURLToPath(new URL(".", import.meta.url));
const protos = fileURLToPath(new URL("../../proto/", import.meta.url));

const definitions = loadSync(["stockshard/v1/stock_service.proto", "status.proto"], {
  includeDirs: [protos, here],
  enums: String,
  longs: Number, // no count comes near 2^53
  defaults: true,
});
const { StockService } = grpc.loadPackageDefinition(definitions).stockshard.v1;

// For all attempts of one call together.
const TIMEOUT_MS = 10_000;

/** A failed call. Its reason is a name from errors.proto, or "" if the service gave none. */
export class StockError extends Error {
  constructor(cause) {
    super(cause.details, { cause });
    const info = errorInfo(cause);
    this.name = "StockError";
    this.code = cause.code;
    this.reason = info?.reason ?? "";
    this.metadata = info?.metadata ?? {};
  }
}

function errorInfo(error) {
  const [status] = error.metadata?.get("grpc-status-details-bin") ?? [];
  const details = status ? definitions["google.rpc.Status"].deserialize(status).details : [];
  const info = details.find((detail) => detail.type_url.endsWith("/google.rpc.ErrorInfo"));
  return info && definitions["google.rpc.ErrorInfo"].deserialize(info.value);
}

export class Stock {
  #client;

  constructor(address, credentials = grpc.credentials.createInsecure()) {
    this.#client = new StockService(address, credentials, {
      // With this, gRPC repeats a call that was shed or lost. The ids make that safe.
      "grpc.service_config": readFileSync(`${protos}service_config.json`, "utf8"),
    });
  }

  /** Resolves to the response of a method such as "reserve", or rejects with a StockError. */
  async call(method, request) {
    const send = promisify(this.#client[method]).bind(this.#client);
    try {
      return await send(request, { deadline: Date.now() + TIMEOUT_MS });
    } catch (error) {
      throw new StockError(error);
    }
  }

  close() {
    this.#client.close();
  }
}
