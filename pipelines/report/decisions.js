// The reader's decisions on cases, and the table that hands them to the next run. They last as long as the tab.
const decisions = JSON.parse(sessionStorage.getItem(data.key) ?? "{}");
const bar = document.getElementById("decisions");
const cellOf = (place, column) => data.cases[place].cells[data.columns.indexOf(column)] ?? "";
const givenWord = place => ({ true: "yes", false: "no" })[data.cases[place].include] ?? "";
const wordOn = place => decisions[place]?.include ?? givenWord(place);
const inletOf = place => decisions[place]?.inlet ?? cellOf(place, "inlet");

function decide(place, change) {
  decisions[place] = { ...decisions[place], ...change };
  sessionStorage.setItem(data.key, JSON.stringify(decisions));
  showDecisions();
}

// It has the columns that the run used, so that it can stand in for the run's own table.
function saveDecisions() {
  const kept = data.columns.filter(column => !["include", "exclude", "inlet"].includes(column));
  const row = ({ name }, place) => [name, ...kept.map(column => cellOf(place, column)), wordOn(place), ...(data.inlet ? [inletOf(place)] : [])];
  downloadTable([["name", ...kept, "include", ...(data.inlet ? ["inlet"] : [])], ...data.cases.map(row)], fileName("decisions"));
}

function decisionButtons(place) {
  const words = [["yes", "Include"], ["no", "Exclude"], ["", "Leave to the checks"]].slice(data.cases[place].status === "failed" ? 1 : 0);
  const buttons = words.map(([word, text]) => {
    const choice = Object.assign(button(text, () => decide(place, { include: word })), { ariaPressed: wordOn(place) === word });
    Object.assign(choice.dataset, { decides: place, word });
    return choice;
  });
  return make("div", { className: "decide", role: "group", ariaLabel: `Decide on ${data.cases[place].name}` }, ...buttons);
}

function showDecisions() {
  document.querySelectorAll("[data-decides]").forEach(choice => { choice.ariaPressed = wordOn(choice.dataset.decides) === choice.dataset.word; });
  const count = Object.keys(decisions).filter(place => wordOn(place) !== givenWord(place) || inletOf(place) !== cellOf(place, "inlet")).length;
  bar.hidden = !count;
  bar.replaceChildren(
    `Decisions on ${count} ${count > 1 ? "cases" : "case"}. `, button("Save the table", saveDecisions),
    " They count once you run again with ", make("code", {}, `--metadata ${fileName("decisions")}.csv`),
  );
}
