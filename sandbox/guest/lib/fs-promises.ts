import { promises } from "./fs.ts";

export const {
  access,
  appendFile,
  constants,
  copyFile,
  cp,
  glob,
  lstat,
  mkdir,
  mkdtemp,
  mkdtempDisposable,
  open,
  opendir,
  readdir,
  readFile,
  realpath,
  rename,
  rm,
  rmdir,
  stat,
  truncate,
  unlink,
  writeFile,
} = promises;
export default promises;
