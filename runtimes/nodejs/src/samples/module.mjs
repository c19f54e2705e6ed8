// A function that spares load and call, to warm up `import`.
export default async (/** @type {object} */ context) => ({ status: 200, body: Object.keys(context) });
