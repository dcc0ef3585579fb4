// Talking to the server that served this page.

// The key comes after the # of the address, which no server or tunnel is sent. It is no cookie, since those go to
// every port of localhost, and another user may own one.
function takeKey() {
  const key = new URLSearchParams(location.hash.slice(1)).get("key");
  if (key) {
    sessionStorage.setItem("key", key);
    history.replaceState(null, "", location.pathname);
  }
  return Boolean(key);
}
takeKey();
addEventListener("hashchange", () => takeKey() && location.reload());

/** The answer to a question, which is a file or an object. A refusal is thrown with the server's own words. */
export async function ask(route, question = {}) {
  const response = await fetch(`api/${route}`, {
    method: "POST",
    headers: { Authorization: `Bearer ${sessionStorage.getItem("key")}` },
    body: question instanceof Blob ? question : JSON.stringify(question),
  }).catch(() => {
    throw new Error("the explorer does not answer; start `vbiopsy explore` again, and open the address that it prints");
  });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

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
