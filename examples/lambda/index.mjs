// A handler for a Lambda function URL. It remembers a visitor's name in a cookie.

/**
 * @param {{queryStringParameters?: Record<string, string>, cookies?: string[]}} event
 * @param {{awsRequestId: string}} context
 */
export const handler = async (event, context) => {
  const remembered = new URLSearchParams(event.cookies?.join("&")).get("name");
  const name = event.queryStringParameters?.name ?? remembered;
  if (!name) return { statusCode: 400, body: JSON.stringify({ error: "add ?name=…" }) };
  return {
    statusCode: 200,
    headers: { "x-answered": context.awsRequestId },
    cookies: [`name=${encodeURIComponent(name)}`],
    body: JSON.stringify({ message: `Hello, ${name}!` }),
  };
};
