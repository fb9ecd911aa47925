// Links within the page, and what Back and a reload bring back.

// The link that was followed from each entry of the history, by a key in that entry's state.
const followedLinks = new Map();

const remember = (facts) => history.replaceState({ ...history.state, ...facts }, "");
const rememberOpenCards = () => remember({ open: [...document.querySelectorAll("details[open]")].map(({ id }) => id) });
const currentTarget = () => byId(location.hash.slice(1));

function reveal(target) {
  if (target.closest("[hidden]")) clearFilter(target.closest("section"));
  target.closest("details")?.setAttribute("open", "");
}

function goTo(target) {
  reveal(target);
  const focused = target.matches("details") ? target.querySelector("summary") : target;
  if (focused === target) target.tabIndex = -1;
  focused.focus({ preventScroll: true });
  target.scrollIntoView();
}

// Inside a frame's srcdoc, the browser would resolve the link against the outer page.
function followLink(event) {
  const link = event.target.closest("a");
  if (!link || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  const key = `${performance.timeOrigin} ${followedLinks.size}`;
  followedLinks.set(key, link);
  remember({ followed: key });
  const target = byId(link.getAttribute("href").slice(1));
  reveal(target);
  location.hash = target.id;
  goTo(target);
  rememberOpenCards();
}

function onHistoryStep() {
  const target = currentTarget();
  const link = followedLinks.get(history.state?.followed);
  if (link?.isConnected) link.focus({ preventScroll: true });
  else if (target) goTo(target);
}

// After a reload the browser restores the scroll position, which is right once the same cards are open.
function restoreView() {
  const open = history.state?.open;
  const target = currentTarget();
  if (open) document.querySelectorAll("details").forEach((card) => (card.open = open.includes(card.id)));
  else if (target) goTo(target);
}

function startNavigation() {
  restoreView();
  document.addEventListener("click", followLink);
  document.addEventListener("toggle", rememberOpenCards, { capture: true });
  addEventListener("hashchange", onHistoryStep);
}
