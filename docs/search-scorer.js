// Sphinx's own weights put an attribute called `observation` above the page about observations.
// Here a page whose title has the words comes first, then sections and API names, then any mention.
var Scorer = {
  objNameMatch: 11,
  objPartialMatch: 2,
  objPrio: { 0: 3, 1: 2, 2: -5 },
  objPrioDefault: 0,
  title: 15,
  partialTitle: 7,
  term: 5,
  partialTerm: 2,
  score([page, title, anchor, , score]) {
    const query = new URLSearchParams(window.location.search).get("q") ?? "";
    const stemmer = new Stemmer();
    const stems = (text) => splitQuery(text.toLowerCase()).map((word) => stemmer.stemWord(word));
    const isTitled = stems(query).every((stem) => stems(title).includes(stem));
    return score + (isTitled && !anchor && !page.startsWith("generated/") ? 20 : 0);
  },
};
