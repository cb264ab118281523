// Leads Node's TLS connections to model hosts through evalgate's proxy. Node 20 reads no HTTPS_PROXY.
const tls = require("node:tls");

const { port, password, hosts } = JSON.parse(process.env.EVALGATE_PROXY ?? "{}");
const isModelHost = (host) => hosts?.some((each) => host === each || (each[0] === "." && host.endsWith(each)));
const connect = tls.connect;

tls.connect = function (options, ...rest) {
  const host = String(options?.host).toLowerCase();
  // A client with a socket or with authorities of its own has its own idea of the road.
  if (!isModelHost(host) || options.socket || options.ca || options.secureContext) return connect.call(this, options, ...rest);
  // The greeting says what CONNECT would have, so the socket can be Node's own.
  const ALPNProtocols = ["http/1.1", `evalgate ${password} ${host}:${options.port ?? 443} `];
  const checkServerIdentity = (_, certificate) => (options.checkServerIdentity ?? tls.checkServerIdentity)(host, certificate);
  return connect.call(this, { ...options, host: "127.0.0.1", port, ALPNProtocols, checkServerIdentity, session: undefined }, ...rest);
};
require("node:module").syncBuiltinESMExports();
