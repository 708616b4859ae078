export * from "unenv/node/querystring";
