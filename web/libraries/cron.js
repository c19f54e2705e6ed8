export { default as cronstrue } from "cronstrue";
