// Talking to the server that served this page.

import { key } from "./key.js";

/** The response to a question, which is bytes or an object. A refusal is thrown with the server's own words. */
export async function post(route, question = {}) {
  const response = await fetch(`api/${route}`, {
    method: "POST",
    headers: { Authorization: `Bearer ${key()}` },
    body: question instanceof ArrayBuffer ? question : JSON.stringify(question),
  }).catch(() => {
    throw new Error("the explorer does not answer; start `vbiopsy explore` again, and open the address that it prints");
  });
  if (!response.ok) throw new Error(await response.text());
  return response;
}

export const ask = async (route, question) => (await post(route, question)).json();

export const askOfImage = (route, image, search) => ask(`${route}?search=${encodeURIComponent(JSON.stringify(search))}`, image);

export function showProblem(message = "") {
  document.getElementById("problem").textContent = message && `Error: ${message}`;
}

/** A lane runs one job at a time. Of the jobs that arrive meanwhile only the newest waits, and the rest are dropped. */
export function lane() {
  let waiting = null;
  let busy = false;
  return async (job) => {
    waiting = job;
    if (busy) return;
    busy = true;
    while (waiting) {
      const next = waiting;
      waiting = null;
      await next().catch((error) => showProblem(error.message));
    }
    busy = false;
  };
}
