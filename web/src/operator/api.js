import { createApi } from "../lib/api.js";

export const api = createApi("/operator", (token) => ({ Authorization: `Bearer ${token}` }));
