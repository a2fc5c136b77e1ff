"""What is derived from turns and facts on read: the persona, scenes and compactions."""
