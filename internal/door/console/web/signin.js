// What is shown until someone has signed in.

import { signIn } from "./api.js";
import { el, fill } from "./dom.js";

const invitationName = "vantage-invitation";

/** Returns the invitation to set the first passphrase, if any. It moves from the address to the tab's own storage, where it outlasts a reload. */
export function takeInvitation() {
  const linked = new URLSearchParams(location.hash.slice(1)).get("setup");
  if (linked) {
    sessionStorage.setItem(invitationName, linked);
    history.replaceState(null, "", "/");
  }
  return sessionStorage.getItem(invitationName);
}

const command = (text) => el("code", text);

function field(label, autocomplete) {
  const input = el("input", { type: "password", required: true, autocomplete });
  return [input, el("label", label, input)];
}

function show(title, ...content) {
  fill(document.body, el("main.door", el("img", { src: "/icon.svg", alt: "", width: 44 }), el("h1", title), content));
  document.querySelector("input, button")?.focus();
}

/** Is for a team's hub. The way back keeps the address, which may be the link to a card. Failure is why the console did not open. */
export function showTeamSignIn({ has_provider: hasProvider }, failure) {
  if (!hasProvider) return show("Nobody can sign in", el("p.muted", "This hub has no sign-in provider. Its operator names one under ", command("[team.oidc]"), "."));
  if (failure.status !== 401) return show("The hub has a problem", el("p.problem", failure.message), el("button", { onclick: () => location.reload() }, "Try again"));
  const signInAndReturn = () => location.assign("/login?" + new URLSearchParams({ next: "/" + location.hash }));
  show("Sign in to Vantage", el("p.muted", "Use your company account to see and approve what agents do."), el("button.primary", { onclick: signInAndReturn }, "Sign in"));
}

export function showSignIn({ has_passphrase: hasPassphrase }, invitation, signedIn) {
  if (!hasPassphrase && !invitation) {
    return show("Set a passphrase first", el("p.muted", "Run ", command("vantage-mcp console"), " in a terminal on this machine, or ",
      command("vantage-mcp passphrase"), ", and reload this page."));
  }

  const [passphrase, passphraseField] = field("Passphrase", hasPassphrase ? "current-password" : "new-password");
  const [again, againField] = field("Once more", "new-password");
  const problem = el("p.problem", { role: "alert" });
  const submit = async (event) => {
    event.preventDefault();
    try {
      if (!hasPassphrase && passphrase.value !== again.value) throw new Error("The two differ.");
      await signIn({ passphrase: passphrase.value, invitation: hasPassphrase ? "" : invitation });
      sessionStorage.removeItem(invitationName);
      await signedIn();
    } catch (error) {
      fill(problem, error.message);
      passphrase.select();
    }
  };
  show(hasPassphrase ? "Sign in to Vantage" : "Welcome to Vantage",
    el("p.muted", hasPassphrase
      ? "Only you know the passphrase, so only you can approve."
      : "Agents run as your user, so a passphrase is what tells you from them. Choose one of at least 8 characters, and never give it to an agent."),
    el("form", { onsubmit: submit }, passphraseField, !hasPassphrase && againField, problem, el("button.primary", hasPassphrase ? "Sign in" : "Set passphrase")));
}
