// Keeps a server-rendered page current, and delivers its answers exactly once.
//
// The markup configures it:
//   body[data-refresh-url]   The page is fetched again periodically.
//   [data-region][id]        Replaced when its data-version, or without one its markup, has changed.
//   [data-poll-seconds]      Overrides the period.
//   [data-countdown]         Counts that many seconds down, and then refreshes the page.
//   form[data-retry]         Posted in the background, and again until the server replies. The value identifies the
//                            request's subject, such as a trial. The server treats an identical retry as a no-op.

import { readStored, writeStored } from "./storage.js";

const DEFAULT_POLL_SECONDS = 1.5;
const RETRY_INTERVAL_MS = 1000;
const REQUEST_TIMEOUT_MS = 8000;
// The next screen appears no sooner than this after a submission, so that a double tap cannot operate it.
const DOUBLE_TAP_MS = 400;
// After this time, a change of screen hides the banner for a rejection, so that a booth's next person does not see it.
const MIN_REJECTION_MS = 10000;
const PENDING_KEY = "planner.pending";
const UNAUTHORIZED = 401;
const TOO_MANY_REQUESTS = 429;
const ACCESS_LOST_STATUSES = [UNAUTHORIZED, 403, 404, 410];

const refreshUrl = document.body.dataset.refreshUrl;
const versionsById = new Map();
// Incremented by every request, so that a late reply cannot replace a newer one.
let requestNumber = 0;
let isSubmitting = false;
let pollTimer;
let countdownDeadline = null;
let rejectionTime = 0;

const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
const getVersion = (region) => region.dataset.version ?? region.outerHTML;

function setOffline(isOffline) {
  document.getElementById("offline").hidden = !isOffline;
}

// Shows the banner for a rejected submission. A banner with data-show-message takes the server's `message`.
function showRejection(message) {
  const banner = document.getElementById("rejected");
  if (message && "showMessage" in banner.dataset) banner.textContent = message;
  banner.hidden = false;
  rejectionTime = performance.now();
}

// Returns { response, text }, or null if the server could not be reached or asks for a retry.
async function sendRequest(url, options) {
  const controller = new AbortController();
  const timeout = setTimeout(() => controller.abort(), REQUEST_TIMEOUT_MS);
  try {
    const response = await fetch(url, { ...options, signal: controller.signal });
    return response.status === TOO_MANY_REQUESTS ? null : { response, text: await response.text() };
  } catch {
    return null;
  } finally {
    clearTimeout(timeout);
  }
}

function applyPage(html) {
  const page = new DOMParser().parseFromString(html, "text/html");
  const regions = [...page.querySelectorAll("[data-region]")];
  if (regions.map((region) => region.id).join() !== [...versionsById.keys()].join()) {
    location.replace(refreshUrl);
    return;
  }
  startCountdown(page);
  document.title = page.title;
  document.documentElement.lang = page.documentElement.lang;
  for (const region of regions) {
    if (getVersion(region) === versionsById.get(region.id)) continue;
    versionsById.set(region.id, getVersion(region));
    const previous = document.getElementById(region.id);
    const focusedId = previous.contains(document.activeElement) ? document.activeElement.id : "";
    previous.replaceWith(region);
    if (performance.now() - rejectionTime > MIN_REJECTION_MS) document.getElementById("rejected").hidden = true;
    const focusTarget = region.querySelector("[data-focus]") ?? document.getElementById(focusedId);
    focusTarget?.focus({ preventScroll: true });
    region.dispatchEvent(new Event("regionchange", { bubbles: true }));
  }
  updateCountdown();
}

function scheduleRefresh() {
  const seconds = document.querySelector("[data-poll-seconds]")?.dataset.pollSeconds ?? DEFAULT_POLL_SECONDS;
  clearTimeout(pollTimer);
  pollTimer = setTimeout(refreshPage, 1000 * seconds);
}

async function refreshPage() {
  clearTimeout(pollTimer);
  if (!refreshUrl || isSubmitting || document.hidden) return;
  const ownNumber = ++requestNumber;
  const reply = await sendRequest(refreshUrl);
  if (ownNumber !== requestNumber) return;
  scheduleRefresh();
  setOffline(!reply || reply.response.status >= 500);
  if (reply?.response.ok) applyPage(reply.text);
  else if (ACCESS_LOST_STATUSES.includes(reply?.response.status)) location.replace(refreshUrl);
}

// Posts `pending`, the { subject, url, body } of `form`, until the server accepts or rejects it.
async function deliverSubmission(form, pending) {
  isSubmitting = true;
  requestNumber++;
  writeStored(PENDING_KEY, pending);
  form.setAttribute("aria-busy", "true");
  document.getElementById("rejected").hidden = true;
  const doubleTapDelay = sleep(DOUBLE_TAP_MS);
  const options = { method: "POST", body: new URLSearchParams(pending.body), headers: { Accept: "application/json" } };
  let reply;
  while (!(reply = await sendRequest(pending.url, options))) {
    setOffline(true);
    await sleep(RETRY_INTERVAL_MS);
  }
  // A restarted server has a new token. The submission is kept until its page is opened again.
  if (reply.response.status !== UNAUTHORIZED) writeStored(PENDING_KEY, null);
  setOffline(false);
  await doubleTapDelay;
  form.removeAttribute("aria-busy");
  isSubmitting = false;
  if (reply.response.ok) {
    applyPage(reply.text);
    scheduleRefresh();
  } else {
    // A redirect means that the submission was accepted, and that only the next page failed.
    if (!reply.response.redirected) showRejection(parseErrorMessage(reply.text));
    refreshPage();
  }
}

function parseErrorMessage(text) {
  try {
    return JSON.parse(text).message;
  } catch {
    return "";
  }
}

// Sends again a submission that a reload interrupted, if the page still awaits it.
function resumeSubmission() {
  const pending = readStored(PENDING_KEY);
  const form = pending && [...document.forms].find((candidate) => candidate.dataset.retry === pending.subject);
  if (form) deliverSubmission(form, pending);
  else if (pending && document.querySelector("form[data-retry]")) writeStored(PENDING_KEY, null);
}

function startCountdown(page) {
  const seconds = page.querySelector("[data-countdown]")?.dataset.countdown;
  countdownDeadline = seconds === undefined ? null : performance.now() + 1000 * Number(seconds);
}

function updateCountdown() {
  const timer = document.querySelector("[data-countdown]");
  if (!timer || countdownDeadline === null) return;
  const seconds = Math.max(0, (countdownDeadline - performance.now()) / 1000);
  timer.textContent = Math.ceil(seconds);
  timer.style.setProperty("--remaining", Math.min(1, seconds / Number(timer.dataset.countdown)));
  if (seconds === 0) {
    countdownDeadline = null;
    refreshPage();
  }
}

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (isSubmitting || form.hasAttribute("aria-busy")) {
    event.preventDefault();
  } else if (form.dataset.retry) {
    event.preventDefault();
    const body = new URLSearchParams(new FormData(form));
    if (event.submitter?.name) body.set(event.submitter.name, event.submitter.value);
    deliverSubmission(form, { subject: form.dataset.retry, url: form.getAttribute("action"), body: body.toString() });
  } else {
    form.setAttribute("aria-busy", "true");
  }
});

document.addEventListener("click", (event) => {
  if (event.target.closest("[data-print]")) window.print();
});

// The back button may restore a page from memory, with an outdated trial or a form that is still marked as busy.
window.addEventListener("pageshow", (event) => {
  if (event.persisted) location.reload();
});
window.addEventListener("online", refreshPage);
document.addEventListener("visibilitychange", refreshPage);

for (const region of document.querySelectorAll("[data-region]")) versionsById.set(region.id, getVersion(region));
if (refreshUrl) {
  startCountdown(document);
  setInterval(updateCountdown, 100);
  scheduleRefresh();
  resumeSubmission();
}
