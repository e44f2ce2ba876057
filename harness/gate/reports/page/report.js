// Laying out tens of thousands of rows would freeze the page.
const MOST_SHOWN = 1000;

const [search, group, count] = ["search", "group", "count"].map((id) => document.getElementById(id));
const tests = [...document.querySelectorAll("tbody")].map((element) => ({
  element,
  text: [...element.rows[0].cells].map((cell) => cell.textContent).join(" ").toLowerCase(),
}));

function filter() {
  const words = search.value.toLowerCase().split(/\s+/);
  let matches = 0;
  for (const { element, text } of tests) {
    const wanted = (!group.value || element.dataset.group === group.value) && words.every((word) => text.includes(word));
    element.hidden = !wanted || ++matches > MOST_SHOWN;
  }
  count.textContent = `${matches} of ${tests.length}` + (matches > MOST_SHOWN ? `, first ${MOST_SHOWN} shown` : "");
}

search.addEventListener("input", filter);
group.addEventListener("change", filter);
filter();
