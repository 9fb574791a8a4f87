// What agents remember, and how each note came to be so.

import { get, post, state } from "../api.js";
import { code, difference } from "../code.js";
import { count, el, fill, moment } from "../dom.js";
import { button, empty, heading, latest, lazy, poll, refill, row, searchBox, toast } from "../widgets.js";

export const id = "memory";
export const title = "Memory";
export const icon = "M5 19.5v-14A2.5 2.5 0 017.5 3H19v15H7a2 2 0 00-2 1.5A1.5 1.5 0 006.5 21H19M9 7.5h6";

const pageSize = 100;

// A project's notes are in a folder that is named after it.
const projectPath = /^vantage-projects\/([^/]+)\//;
const projectOf = (path) => path.match(projectPath)?.[1];
// A saved script is shown under the name of its tool.
const scriptPath = /^saved-scripts\/([\w-]+)\.py$/;
const isScript = (file) => scriptPath.test(file.replace(projectPath, ""));
const nameAndProject = (file) => [file.replace(projectPath, "").replace(scriptPath, "saved__$1"), isScript(file) && [" ", el("span.badge", "Script")],
  projectOf(file) && [" ", el("span.badge.memory", projectOf(file))]];

export function show() {
  const summary = el("span");
  const picker = el("span");
  const scopePicker = el("span");
  const list = el(".panel.notes");
  const reader = el(".reader");
  let branch = ""; // the checked-out one
  let scope = ""; // all notes; else "shared" or a project's folder
  let chosen = "";
  let limit = pageSize;
  let versions = pageSize;
  const shown = {};
  const isNew = (part, data) => shown[part] !== (shown[part] = JSON.stringify(data));
  const open = (name) => {
    [chosen, versions] = [name, pageSize];
    load();
  };
  const noteRow = ({ file, snippet, deleted }) =>
    el("button.row", { "aria-pressed": file === chosen, "data-key": "note " + file, onclick: () => open(file) },
      file ? el("span.name", nameAndProject(file)) : "Latest changes", snippet && el("span.muted", snippet), deleted && el("span.muted", "Deleted"));

  const loadBranches = async (signal) => {
    const branches = (await get("note/branches", {}, signal)) ?? [];
    if (!branches.includes(branch)) branch = "";
    if (!isNew("branches", branches)) return;
    const switchTo = (event) => {
      branch = event.target.value;
      open("");
    };
    refill(picker, branches.length > 1 && el("select", { "aria-label": "Branch", onchange: switchTo }, branches.map((name) =>
      name.startsWith("* ") ? el("option", { value: "", selected: !branch }, name.slice(2), " (checked out)") : el("option", { value: name, selected: name === branch }, name))));
  };
  const showScopes = (folders) => {
    if (projectOf(scope) && !folders.includes(scope)) folders = [...folders, scope]; // its last note was deleted
    if (!isNew("scopes", folders)) return;
    const switchTo = (event) => {
      scope = event.target.value;
      open("");
    };
    const choices = [["", "All notes"], ["shared", "Shared notes"], ...folders.map((folder) => [folder, "Project " + projectOf(folder)])];
    refill(scopePicker, (folders.length > 0 || scope !== "") && el("select", { "aria-label": "Scope", onchange: switchTo },
      choices.map(([value, label]) => el("option", { value, selected: value === scope }, label))));
  };
  const loadList = async (signal) => {
    const [asked, on, within] = [query.value.trim(), branch, scope];
    const notes = await get("notes", { branch, scope, query: asked, limit }, signal);
    if (asked !== query.value.trim() || on !== branch || within !== scope || !isNew("list", [notes, chosen, asked, limit])) return;
    showScopes(notes?.projects ?? []);
    fill(summary, notes ? describe(notes) : "Agents have not remembered anything yet.");
    const deleted = (notes?.deleted ?? []).filter((file) => file.toLowerCase().includes(asked.toLowerCase()));
    const titles = new Set(["", ...(notes?.scripts ?? []), ...(notes?.titles ?? [])]);
    const present = (asked ? notes?.matches : [...titles].map((file) => ({ file }))) ?? [];
    const entries = [...present, ...deleted.slice(0, limit).map((file) => ({ file, deleted: true }))];
    refill(list, entries.length ? entries.map(noteRow) : empty("No note matches."),
      (deleted.length > limit || (!asked && notes?.notes > limit)) && el(".row", button("Show more", () => load((limit *= 2)))));
  };
  const loadNote = async (signal) => {
    const place = { branch, scope, name: chosen };
    const wanted = versions;
    // The one revision more tells whether there are earlier ones, and is what the last that is shown is compared with.
    const note = (await get("note", { ...place, limit: wanted + 1 }, signal)) ?? { revisions: [] };
    const hidden = !chosen && query.value.trim() !== ""; // the latest changes would pass for the results of the search
    if (place.name !== chosen || place.branch !== branch || place.scope !== scope || !isNew("note", [place, note, wanted, hidden])) return;
    refill(reader, !hidden && [showNote(place, note, wanted, load),
      note.revisions.length > wanted && el("div", button("Show earlier versions", () => load((versions *= 2))))]);
  };
  const loadAll = async (signal) => {
    await loadBranches(signal);
    await Promise.all([loadList(signal), loadNote(signal)]);
  };
  const load = latest(loadAll);
  const query = searchBox("Search notes", load);
  poll(loadAll, 3000);
  return [heading(title, summary), el(".filters", query, scopePicker, picker), el(".shelves", list, reader)];
}

const describe = ({ notes, branch, sync, lock, heldBack, commitError }) => [
  `${count(notes, "note")} on ${branch}`,
  sync.remote && [" · shared through ", sync.remote, sync.last && [", last at ", moment(sync.last)], sync.unpushed && ", with changes to send"],
  lock && ` · locked by ${lock.agentId}`,
  sync.error && el("span.problem", " · ", sync.error),
  commitError && el("span.problem", " · commits wait: ", commitError),
  heldBack && el("span.problem", " · kept out of commits: ", heldBack.map(({ file, reason }) => `${file} ${reason}`).join("; ")),
  sync.conflicts && el("span.problem", " · both sides kept in ", sync.conflicts.join(", ")),
];

function showNote(place, { text, revisions }, wanted, reload) {
  const { name } = place;
  const revisionRow = (revision, i) => {
    const about = [el("span.title", revision.message.split("\n")[0], !revision.committed && el("span.badge", "Not committed")),
      el("span.muted", moment(revision.time), " · ", revision.author, !name && [" · ", revision.files.slice(0, 5).join(", ")])];
    const shown = name ? lazy(about, () => showRevision(place, revision, revisions[i + 1], reload)) : el(".row", el(".about", about));
    shown.dataset.key = revision.revision;
    return shown;
  };
  const content = text === undefined
    ? el(".panel", row("This note has been deleted.", "Its earlier versions are kept.", !state.viewer && button("Restore this note", () => restore(place, "", reload), "primary")))
    : code(text, { color: isScript(name) });
  return [
    name && [el("h2.name", nameAndProject(name)), content, el("h2", "History")],
    el(".panel", revisions.length ? revisions.slice(0, wanted).map(revisionRow) : empty("No changes yet.")),
  ];
}

async function showRevision(place, { revision, deleted }, earlier, reload) {
  const { diff } = await get("note/diff", earlier ? { ...place, from: earlier.revision, to: revision } : { ...place, from: revision });
  return [
    !earlier && el("p.muted", "The earliest version. From it to the note as it is now:"),
    diff ? difference(diff.replace(/^[^]*?^(?=@@)/m, "")) : el("p.muted", "No change to the text."),
    !deleted && !state.viewer && button("Restore this version", () => restore(place, revision, reload)),
  ];
}

async function restore({ branch, scope, name }, revision, reload) {
  await post("note/restore?" + new URLSearchParams({ branch, scope }), { name, revision });
  toast("Restored. What it replaced stays in history.");
  reload();
}
