// The console in real Chromium, from a tenant's creation to its deletion. The e2e test `standalone::browser` runs it.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import * as apps from "./apps.js";
import { launch, MARKUP, User } from "./browser.js";
import * as conflicts from "./conflicts.js";
import * as features from "./features.js";
import * as steps from "./tenant.js";

const { CHROMIUM, CONSOLE_URL, ADMIN_URL, OPERATOR_TOKEN, LANGUAGES } = /** @type {Record<string, string>} */ (process.env);
const id = randomUUID();
const browser = await launch(CHROMIUM);
try {
  const [operator, tenant] = await Promise.all([User.at(browser, ADMIN_URL), User.at(browser, CONSOLE_URL)]);
  let [token, namespace] = ["", ""];

  await operator.does(async function createsATenant() {
    await operator.signIn(OPERATOR_TOKEN);
    await operator.press("New tenant");
    await operator.fill({ Subject: `${MARKUP} ${id}` });
    await operator.press("Create");
    await operator.sees(/^Created fission-/);
    token = await operator.field("Token").inputValue();
    await operator.finish("Done");
    await operator.fill({ "Find a tenant": id });
    await operator.sees("Active", operator.row(id));
    await operator.inspect();
    await operator.row(id).getByRole("link").click();
    namespace = operator.page.url().split("/").pop() ?? "";
  });

  await tenant.does(steps.signsIn(token));
  await tenant.does(steps.runsEachTemplate(LANGUAGES.split(",")));
  await tenant.does(steps.editsAndDeploys);
  await tenant.does(steps.testsAndReadsLogs);
  await tenant.does(steps.usesSecretsAndSettings);
  await tenant.does(steps.comparesAndRollsBack);
  await tenant.does(steps.redrivesADeadLetter);
  await tenant.does(steps.schedules);
  const elsewhere = conflicts.clientOf(`${CONSOLE_URL}/console/api`, token);
  await tenant.does(conflicts.keepsOthersSettings(elsewhere));
  await tenant.does(conflicts.keepsOthersCodeSchedulesAndSecrets(elsewhere));
  await tenant.does(steps.usesATokenFromAShell);
  await tenant.does(steps.publishesAPageThatCannotReachTheToken);
  await tenant.does(steps.uploadsAZip);
  await tenant.does(apps.uploadsASite(elsewhere));
  await tenant.does(apps.uploadsAnApp(elsewhere));
  await tenant.does(apps.allowsOtherOrigins(elsewhere));
  await tenant.does(apps.takesVariablesFromSecrets(elsewhere));
  await tenant.does(apps.turnsAnAppIntoAServer(elsewhere));
  await tenant.does(features.keepsKeys(elsewhere));
  await tenant.does(features.keepsValuesWhole(elsewhere));
  await tenant.does(features.usesAVolume(elsewhere));
  await tenant.does(features.offersATool(elsewhere, token));
  await tenant.does(features.retriesAndTellsOthers(elsewhere));
  await tenant.does(features.onlyLooksWithoutTheRightToDeploy(elsewhere));
  await tenant.does(steps.readsUsageOnAPhoneInTheDark);
  await tenant.does(steps.deletes);

  await operator.does(async function limitsAndSuspends() {
    await operator.page.reload();
    await operator.row("hello-python").waitFor();
    assert.match(await operator.download("Download CSV"), new RegExp(namespace));
    await operator.press("Change quotas");
    await operator.fill({ Functions: "1", "Stored code": "3Gi", "Keys and values": "5Mi", Volumes: "7Gi" });
    await conflicts.clientOf(ADMIN_URL, OPERATOR_TOKEN)("PATCH", `/operator/tenants/${namespace}/quotas`, { functions: 7 });
    await operator.press("Save");
    await operator.sees('functions (now "7")');
    await operator.finish("Save");
    for (const limit of ["3 GiB", "5 MiB", "7 GiB"]) await operator.sees(`of ${limit}`);
    await operator.sees("read, invoke, deploy, admin");
    await operator.inspect();
    await operator.press("Suspend");
    await operator.finish("Suspend");
  });
  await tenant.does(async function isToldOfTheSuspension() {
    await tenant.page.goto("/console/functions/hello-python");
    await tenant.sees("This account is suspended");
    await tenant.press("Send");
    await tenant.sees("suspended", tenant.region("Test"));
  });
  await operator.does(async function resumes() {
    await operator.press("Resume");
    await operator.sees("Resumed");
  });
  await tenant.does(async function goesOnWithinTheQuota() {
    await tenant.press("Send");
    await tenant.sees("PUT blue", tenant.region("Test"));
    await tenant.page.goto("/console/new");
    await tenant.fill({ Name: "one-more" });
    await tenant.press("Create function");
    await tenant.sees("quota", tenant.page.getByRole("alert"));
  });

  await operator.does(async function deletesTheTenantAndLiftsItsBar() {
    await operator.press("Delete");
    await operator.fill({ [`Type ${namespace} to confirm`]: namespace });
    await operator.finish("Delete");
    await operator.follow("Usage");
    await operator.sees("No longer a tenant", operator.row(namespace));
    await operator.sees(id, operator.row(namespace));
    await operator.follow("Bars");
    await operator.sees(id, operator.row(namespace));
    await operator.press(`Lift the bar on ${namespace}`);
    await operator.finish("Lift");
    await operator.follow("Activity");
    await operator.sees(/suspend/i, operator.row(namespace));
    await operator.press("Sign out");
    await operator.isOn("Sign in");
    assert.equal(await operator.page.evaluate(() => sessionStorage.length + localStorage.length), 0);
  });
  await tenant.does(async function isSignedOut() {
    await tenant.page.reload();
    await tenant.sees("You were signed out");
  });
} finally {
  await browser.close();
}
