// Keeps the heat map current. Reloading the page would cancel a click and reset the form.
async function update() {
  const shown = document.getElementById("live");
  try {
    const reply = document.hidden ? null : await fetch(location.href);
    if (reply?.ok) {
      const fresh = new DOMParser().parseFromString(await reply.text(), "text/html").getElementById("live");
      if (fresh.outerHTML !== shown.outerHTML) shown.replaceWith(fresh);
    } else if (reply) {
      throw new Error(reply.statusText);
    }
  } catch {
    shown.querySelector(".lede").textContent = "The grader is not answering, so these figures may be old.";
  }
  schedule();
}
function schedule() {
  setTimeout(update, document.getElementById("live").dataset.seconds * 1000);
}
schedule();
