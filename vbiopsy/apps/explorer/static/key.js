// This launch's key. It is no cookie, since those go to every port of localhost, and another user may own one.

import { address, setAddress } from "./address.js";

const WAIT_FOR_A_TAB_MS = 1000;
// Only pages of this very origin, which includes the port, hear it.
const tabs = new BroadcastChannel("key");

export const key = () => sessionStorage.getItem("key") ?? "";

/** Moves a key from the address into the tab, and says whether there was one. */
export function takeKey() {
  const { key: given, ...rest } = address();
  if (given === undefined) return false;
  sessionStorage.setItem("key", given.replace(/[^\w-]/g, "")); // a header cannot hold the "…" of a shortened address
  setAddress(rest, { replace: true });
  return true;
}

/** A patient's address holds no key, so a new tab asks the explorer's other tabs for theirs. */
export function borrowKey() {
  return new Promise((done) => {
    tabs.onmessage = ({ data }) => {
      if (!data.key) return;
      sessionStorage.setItem("key", data.key);
      done();
    };
    tabs.postMessage({ wanted: true });
    setTimeout(done, WAIT_FOR_A_TAB_MS);
  });
}

/** Call it once the server has taken the key. */
export function lendKey() {
  tabs.onmessage = ({ data }) => data.wanted && tabs.postMessage({ key: key() });
}
