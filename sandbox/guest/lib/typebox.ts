export * from "typebox/type";
