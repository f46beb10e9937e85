// Loaded before the reference servers and the conformance suite, which run otherwise unchanged.
import fs from "node:fs";
import module from "node:module";
import net from "node:net";

// They listen on every interface, and have no setting for it. The port is printed, as it may have been 0.
const listen = net.Server.prototype.listen;
net.Server.prototype.listen = function (port, ...rest) {
  // Given a host, listen() would bind only after a look-up, and the suite reads the port at once.
  const handle = net._createServerHandle("127.0.0.1", Number(port), 4);
  if (typeof handle === "number") throw new Error(`cannot listen on 127.0.0.1:${port}`);
  this.once("listening", () => console.error(`bound to ${this.address().address}:${this.address().port};`));
  return listen.call(this, handle, ...rest.filter((argument) => typeof argument === "function"));
};

// The suite imports fs.globSync, which Node has from version 22 on. No client scenario calls it.
const asModule = (source) => `data:text/javascript,${encodeURIComponent(source)}`;
const withGlob = asModule(`export * from "node:fs"; export { default } from "node:fs";
  export function globSync() { throw new Error("fs.globSync needs Node 22"); }`);
if (!fs.globSync && process.argv[1].includes("conformance")) {
  module.register(
    asModule(`export function resolve(name, context, next) {
      const wanted = name === "fs" && context.parentURL.includes("/conformance/");
      return wanted ? { url: ${JSON.stringify(withGlob)}, shortCircuit: true } : next(name, context);
    }`),
  );
}
