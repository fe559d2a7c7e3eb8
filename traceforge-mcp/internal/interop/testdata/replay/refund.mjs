// A tool that pays a refund over HTTPS, once by each of Node's own clients.
//
// refund.mjs URL AMOUNT
import { once } from "node:events";
import https from "node:https";
import { json } from "node:stream/consumers";

const url = process.argv[2] + "/v1/refunds";
const body = JSON.stringify({ amount: Number(process.argv[3]) });
const options = { method: "POST", headers: { Authorization: "Bearer made-up-payments-key-0001" } };

console.log("fetch", (await (await fetch(url, { ...options, body })).json()).id);
const [response] = await once(https.request(url, options).end(body), "response");
console.log("https", (await json(response)).id);
