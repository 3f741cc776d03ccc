// Answers each request with the name of the route that Express runs for it.
const express = require("express");

const { routes, heedsCase } = JSON.parse(process.argv[2]);
const app = express().set("case sensitive routing", heedsCase);
for (const [name, path] of routes) app.get(path, (_, response) => response.send(name));
app.use((_, response) => response.send("unclassified"));
const server = app.listen(0, "127.0.0.1", () => console.log(server.address().port));
