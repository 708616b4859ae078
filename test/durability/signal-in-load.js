// Preloaded into rho. It sends itself SIGNAL_IN_LOAD at the moment that it first reads a build.
import { DatabaseSync } from "node:sqlite";

const { prepare } = DatabaseSync.prototype;
DatabaseSync.prototype.prepare = function (sql) {
  if (sql.includes("FROM builds")) process.kill(process.pid, process.env.SIGNAL_IN_LOAD);
  return prepare.call(this, sql);
};
