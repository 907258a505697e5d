// Notices that fade, and problems that stay. Text is only ever set as text.

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function notify(text, className = "") {
  if (!text) return;
  const notice = element("p", { className }, text);
  document.getElementById("notices").replaceChildren(notice);
  setTimeout(() => notice.remove(), 5000);
}

// For screen readers alone.
export const announce = (text) => notify(text, "unseen");

export const notifyOnNextPage = (text) => sessionStorage.setItem("notice", text);

export function notifyOfEarlierPage() {
  notify(sessionStorage.getItem("notice"));
  sessionStorage.removeItem("notice");
}

export function clearProblems() {
  for (const shown of document.querySelectorAll(".problem")) shown.remove();
}

// `problem` is as in problems.py. `typed` are texts that have lost their form.
export function showProblem(problem, typed = []) {
  clearProblems();
  const lines = [...(problem.details ?? []), problem.message].filter(Boolean);
  const box = element("div", { className: "problem" }, element("b", {}, problem.title));
  box.append(...lines.map((line) => element("p", {}, line)));
  for (const value of typed) {
    const field = element("textarea", { value, readOnly: true });
    box.append(element("label", { className: "field" }, "What you typed", field));
  }
  if (problem.sign_in) {
    box.append(element("a", { className: "button", href: "/sign-in", target: "_blank" }, "Sign in, in a new tab"));
  }
  const dialog = document.querySelector("dialog[open]");
  if (dialog) {
    box.role = "alert";
    dialog.firstElementChild.after(box);
  } else {
    box.append(element("button", { onclick: clearProblems }, "Dismiss"));
    document.getElementById("problem").append(box);
  }
}
