// Added to a page under test: once that has loaded, replaces it with what the browser made of it, as JSON.
window.addEventListener("load", () => {
  document.getElementById("probe").remove();
  const all = (selector) => [...document.querySelectorAll(selector)];
  all("details").forEach((details) => (details.open = true));
  const facts = {
    Title: document.title,
    Text: document.body.innerText,
    Tags: [...new Set(all("*").map((element) => element.localName))],
    Attributes: [...new Set(all("*").flatMap((element) => element.getAttributeNames()))],
    Overflow: document.documentElement.scrollWidth - document.documentElement.clientWidth,
    BrokenLinks: all("a").filter((a) => !document.getElementById(a.getAttribute("href").slice(1))).length,
    Drawn: {},
  };
  for (const selector of [".storage .hit", ".grid .wrong", ".diagram rect", ".chart polyline", "tr.ran", "tr.unreached", "tr.blamed", ".error"]) {
    facts.Drawn[selector] = all(selector).filter((element) => element.getBoundingClientRect().width > 0).length;
  }
  document.documentElement.textContent = "FACTS " + encodeURIComponent(JSON.stringify(facts)) + " ";
});
