// Has the browser drop all that it keeps for the page's address, and only then takes the link there.

const { page } = document.documentElement.dataset;
const secret = location.hash.slice(1);

try {
  // A browser clears nothing for a request without credentials.
  await fetch(`${page}/v1/clearing`, { method: "POST", mode: "no-cors", credentials: "include", body: JSON.stringify({ secret }) });
  location.replace(`${page}/#${secret}`);
} catch {
  document.body.textContent = "The page cannot be reached. Run gatepost ui --port 0 for a new link.";
}

export {};
