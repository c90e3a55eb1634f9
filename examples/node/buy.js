// Holds tickets and confirms them. Running it again with the same order is always safe.
import grpc from "@grpc/grpc-js";

import { Stock, StockError } from "./stock.js";

const EXIT = { sold: 0, refused: 1, usage: 2, unknown: 3 };

// These codes answer the request itself. After any other, it may yet commit.
const REFUSALS = [
  grpc.status.INVALID_ARGUMENT,
  grpc.status.NOT_FOUND,
  grpc.status.ALREADY_EXISTS,
  grpc.status.FAILED_PRECONDITION,
];

async function buy(stock, order, userId, item) {
  // A repeat answers with the order as it now stands, which may be over.
  let { reservation } = await stock.call("reserve", { ...order, userId, items: [item] });
  if (reservation.state === "RESERVATION_STATE_HELD") {
    // Take the payment here.
    ({ reservation } = await stock.call("confirm", order));
  }
  return reservation.state.replace("RESERVATION_STATE_", "");
}

function explain(error) {
  switch (error.reason) {
    case "SOLD_OUT":
      return `only ${error.metadata.available} left`;
    case "USER_LIMIT":
      return `at most ${error.metadata.limit} each`;
    default:
      return error.message;
  }
}

async function main([eventId, reservationId, userId, ticketId, quantity = "1"]) {
  if (!ticketId || !/^\d{1,9}$/.test(quantity)) {
    console.error("usage: node buy.js EVENT ORDER USER TICKET [QUANTITY]");
    return EXIT.usage;
  }
  const stock = new Stock(process.env.STOCKSHARD_SERVER || "127.0.0.1:50051");
  try {
    const state = await buy(stock, { eventId, reservationId }, userId, { ticketId, quantity: Number(quantity) });
    console.log(`${reservationId} is ${state}`);
    return state === "CONFIRMED" ? EXIT.sold : EXIT.refused;
  } catch (error) {
    if (!(error instanceof StockError)) throw error;
    if (REFUSALS.includes(error.code)) {
      console.error(`${error.reason}: ${explain(error)}`);
      return EXIT.refused;
    }
    console.error(`${error.message}\nThe outcome is unknown: run this again with the same order.`);
    return EXIT.unknown;
  } finally {
    stock.close();
  }
}

process.exitCode = await main(process.argv.slice(2));
