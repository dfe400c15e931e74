// Writes daemon/page/api.d.ts from the OpenAPI document, with only the routes that the page may use.

import { readFileSync, writeFileSync } from "node:fs";
import { compile } from "json-schema-to-typescript";

const root = new URL("../../", import.meta.url);

// The generator would make a further type for each reference that has a description beside it.
const withBareReferences = (_, value) => (value?.$ref ? { $ref: value.$ref } : value);
const { paths, components } = JSON.parse(readFileSync(new URL("docs/openapi/control.json", root), "utf8"), withBareReferences);

// Only a schema with a title is sure to become a type of that name.
for (const [name, schema] of Object.entries(components.schemas)) schema.title = name;

const objectOf = (properties) => ({ type: "object", properties, required: Object.keys(properties) });
const schemaOf = (part) => part?.content?.["application/json"].schema;

function describe({ parameters = [], requestBody, responses }) {
  const inPath = parameters.filter((parameter) => parameter.in === "path");
  const request = Object.fromEntries(inPath.map(({ name, schema }) => [name, schema]));
  if (requestBody) request.body = schemaOf(requestBody);
  const answer = schemaOf(responses[200] ?? responses[201]) ?? { type: "null" };
  return objectOf({ request: objectOf(request), answer });
}

const routes = {};
for (const [path, methods] of Object.entries(paths)) {
  for (const [method, operation] of Object.entries(methods)) {
    if (operation["x-page"]) routes[`${method.toUpperCase()} ${path}`] = describe(operation);
  }
}

const named = (name) => ({ $ref: `#/components/schemas/${name}` });
const api = { ...objectOf({ routes: objectOf(routes), event: named("Event"), failure: named("ErrorBody") }), components };
const bannerComment = "// This file is made by tests/scripts/page-types.js.";
writeFileSync(new URL("daemon/page/api.d.ts", root), await compile(api, "Api", { additionalProperties: false, bannerComment }));
