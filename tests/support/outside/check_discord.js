// A case is {method, path}, or {schema, value}.
import { json } from "node:stream/consumers";
import { isDeepStrictEqual } from "node:util";
import { pathsList } from "discord-api-spec";
import * as schemas from "discord-api-spec/zod";

function objection({ method, path, schema, value }) {
  if (path) {
    const matches = (known) => new RegExp(`^${known.replace(/{\w+}/g, "[^/]+")}$`).test(path);
    return pathsList[method.toLowerCase()].some(matches) ? null : `no route ${method} ${path}`;
  }
  const result = schemas[`${schema}Schema`].safeParse(value);
  if (!result.success) return result.error.message;
  // Parsing drops the keys that the schema does not know.
  return isDeepStrictEqual(result.data, value) ? null : `unknown keys in a ${schema}`;
}

console.log(JSON.stringify((await json(process.stdin)).map(objection)));
