// Usage, from the project's root: node bundle.mjs FOLDER. Writes page.js and page.css there.

import { readFileSync, readdirSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { buildSync } from "esbuild";

function licenceOf(folder) {
  const file = readdirSync(folder).find((each) => /^licen[cs]e/i.test(each));
  return `/*! ${folder}\n\n${readFileSync(`${folder}/${file}`, "utf8").replaceAll("*/", "* /")}*/`;
}

const source = (name) => fileURLToPath(new URL(`src/${name}`, import.meta.url));
const { packages } = JSON.parse(readFileSync("package-lock.json", "utf8"));
const bundled = Object.keys(packages).filter((folder) => folder !== "" && !packages[folder].dev);

buildSync({
  entryPoints: [
    { in: source("main.tsx"), out: "page" },
    { in: source("styles/page.css"), out: "page" },
  ],
  outdir: process.argv[2],
  bundle: true,
  minify: true,
  format: "esm",
  target: ["chrome123", "firefox121", "safari17.5"],
  footer: { js: bundled.map(licenceOf).join("\n") },
  legalComments: "none",
  logLevel: "warning",
});
