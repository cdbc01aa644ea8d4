// The digit keys operate the buttons for the positions. A key that is held down counts once.

document.addEventListener("keydown", (event) => {
  if (event.repeat || event.ctrlKey || event.altKey || event.metaKey) return;
  // On layouts such as AZERTY the top row gives digits only with Shift, so the physical key counts too.
  const digit = /^\d$/.test(event.key) ? event.key : /^Digit(\d)$/.exec(event.code)?.[1];
  const button = digit && document.querySelector(`[aria-keyshortcuts="${digit}"]`);
  if (button) {
    event.preventDefault();
    button.click();
  }
});
