// The tenant's console.

import { html, render, useRef } from "../../vendor/view.min.js";
import { useLoad } from "../lib/hooks.js";
import { address } from "../lib/router.js";
import { session } from "../lib/session.js";
import { NotFound, Shell } from "../ui/shell.js";
import { Notice } from "../ui/states.js";
import { api } from "./api.js";
import { FunctionPage } from "./function/page.js";
import { FunctionsPage } from "./functions.js";
import { DeadLettersPage } from "./invocations.js";
import { NewFunctionPage } from "./new-function.js";
import { PartErrors, Readiness } from "./readiness.js";
import { SchedulesPage } from "./schedules.js";
import { SecretsPage } from "./secrets.js";
import { TenantSignIn } from "./sign-in.js";
import { TokensPage } from "./tokens.js";
import { UsagePage } from "./usage.js";

/** @type {(import("../ui/shell.js").Section & {page: (props: {status: Api.Status}) => View})[]} */
const SECTIONS = [
  { name: "functions", title: "Functions", icon: "function", page: FunctionsPage },
  { name: "schedules", title: "Schedules", icon: "clock", page: SchedulesPage },
  { name: "dead-letters", title: "Dead letters", icon: "inbox", page: DeadLettersPage },
  { name: "secrets", title: "Secrets", icon: "lock", page: SecretsPage },
  { name: "tokens", title: "Tokens", icon: "key", page: TokensPage },
  { name: "usage", title: "Usage", icon: "chart", page: UsagePage },
];

/** @type {(segments: string[], status: Api.Status) => View} */
function pageAt([section = "functions", name, tab], status) {
  if (section === "new") return html`<${NewFunctionPage} />`;
  if (section === "functions" && name) return html`<${FunctionPage} key=${name} name=${name} tab=${tab} status=${status} />`;
  return html`<${SECTIONS.find((it) => it.name === section)?.page ?? NotFound} status=${status} />`;
}

/** @param {{who: string}} props */
function Console({ who }) {
  const { segments } = address.use();
  const standing = useLoad(
    /** @returns {Promise<Api.Status>} */ () => api.get("/ns/status"),
    [],
    (status) => (status?.ready ? 10_000 : 1000),
  );
  const status = standing.data;
  const wasOpen = useRef(false);
  // Once open it stays so: a part that fails later must not take a form away from under the user.
  wasOpen.current ||= Boolean(status?.ready || status?.suspended);
  if (!status || !wasOpen.current) return html`<${Readiness} status=${status} error=${standing.error} />`;

  const current = !segments[0] || segments[0] === "new" ? "functions" : segments[0];
  return html`
    <${Shell} sections=${SECTIONS} current=${current} who=${who || status.namespace} detail=${status.namespace}>
      ${
        status.suspended
          ? html`
            <${Notice} tone="warn" title="This account is suspended">
              <p>Functions and schedules do not run, and nothing can be changed. Nothing was deleted. Ask the platform's operator to resume it.</p>
            <//>`
          : !status.ready &&
            html`<${Notice} tone="warn" title="The platform is setting this account up again"><${PartErrors} status=${status} /><//>`
      }
      ${pageAt(segments, status)}
    <//>`;
}

function App() {
  const current = session.use();
  return current ? html`<${Console} who=${current.name} />` : html`<${TenantSignIn} />`;
}

render(html`<${App} />`, document.body);
