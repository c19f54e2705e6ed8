import { greet } from "./greetings.mjs";

/** @param {{request: {query: Record<string, string | undefined>}}} context */
export default async ({ request }) => {
  const { name = "world", language = "en" } = request.query;
  return { status: 200, body: { message: greet(name, language) } };
};
