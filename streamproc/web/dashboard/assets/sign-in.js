// The form that asks for a token.

import { forgetToken, hasToken, keepToken } from "./api.js";

const [form, input, refusal, signOut, content] = ["sign-in", "token", "refusal", "sign-out", "content"].map(
  (id) => document.getElementById(id),
);

export const isAsking = () => !form.hidden;

/** Show the form in place of the views, with what was wrong with the last token. */
export function askForToken(fault = "") {
  refusal.textContent = fault;
  content.hidden = signOut.hidden = true;
  form.hidden = false;
  input.select();
  input.focus();
}

/** The token was accepted, or none is needed. */
export function admit() {
  form.hidden = true;
  input.value = "";
  signOut.hidden = !hasToken();
}

export function startSignIn(onToken) {
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    keepToken(input.value.trim());
    onToken();
  });
  signOut.addEventListener("click", () => {
    forgetToken();
    // Nothing that the token fetched may stay in the page.
    location.reload();
  });
}
