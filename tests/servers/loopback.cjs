// server-everything listens on every interface, and cannot be told otherwise. This keeps it to a
// free port on loopback, and prints the address.
const { Server } = require("node:net");

const listen = Server.prototype.listen;
Server.prototype.listen = function (_port, onListening) {
  this.once("listening", () => {
    const { address, port } = this.address();
    console.log(`listening on http://${address}:${port}/mcp`);
  });
  return listen.call(this, 0, "127.0.0.1", onListening);
};
