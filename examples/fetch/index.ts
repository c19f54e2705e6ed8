// A Hono app in TypeScript, which needs no build script.
import { Hono } from "hono";

interface Reading {
  celsius?: unknown;
}

const app = new Hono<{ Bindings: { GREETING?: string } }>();

app.get("/", (c) => c.text(`${c.env.GREETING ?? "Hello"} from Hono`));

app.post("/fahrenheit", async (c) => {
  const reading = await c.req.json<Reading>().catch(() => undefined);
  if (typeof reading?.celsius !== "number") return c.json({ error: "celsius must be a number" }, 400);
  return c.json({ fahrenheit: (reading.celsius * 9) / 5 + 32 });
});

export default app;
