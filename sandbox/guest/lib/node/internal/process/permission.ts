/** Node's permission model is never on in a guest: the broker checks a plugin's permissions. */
export const isEnabled = (): boolean => false;
