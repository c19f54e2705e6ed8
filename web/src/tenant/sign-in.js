import { html } from "../../vendor/view.min.js";
import { startSession } from "../lib/session.js";
import { Check } from "../ui/fields.js";
import { SignIn } from "../ui/sign-in.js";
import { api } from "./api.js";

/** @param {Record<string, string>} values */
async function signIn(values) {
  const token = values.token.trim();
  // This decides, because it asks the provider that every later request asks. `/auth` may ask another, and only adds a name.
  await api.request("GET", "/ns/status", { token });
  const name = await api.request("POST", "/auth", { token, body: { token } }).then(
    async (response) => (await response.json()).email,
    () => "",
  );
  startSession({ token, name }, "stay" in values);
}

export const TenantSignIn = () => html`
  <${SignIn} onSubmit=${signIn}
    hint="An API token, or a JWT from your identity provider. On a demo server, any text of 6 characters or more.">
    <${Check} name="stay" label="Stay signed in on this device" />
  <//>`;
