// Selecting a code. The selection survives a reload, and is sent only when it is confirmed.

import { readStored, writeStored } from "./storage.js";

const SELECTION_KEY = "planner.selection";

function selectCode(form, code) {
  for (const button of form.querySelectorAll("[data-code]")) {
    button.setAttribute("aria-pressed", button.dataset.code === code);
  }
  form.elements.answer.value = code;
  form.querySelector("[data-selected-code]").textContent = code;
  form.querySelector("[type=submit]").disabled = false;
}

function restoreSelection() {
  const form = document.getElementById("answer-form");
  const selection = readStored(SELECTION_KEY);
  if (form && selection?.subject === form.dataset.retry) selectCode(form, selection.code);
  else writeStored(SELECTION_KEY, null);
}

document.addEventListener("click", (event) => {
  const button = event.target.closest("[data-code]");
  if (!button || button.form.hasAttribute("aria-busy")) return;
  selectCode(button.form, button.dataset.code);
  writeStored(SELECTION_KEY, { subject: button.form.dataset.retry, code: button.dataset.code });
});
document.addEventListener("regionchange", restoreSelection);
restoreSelection();
