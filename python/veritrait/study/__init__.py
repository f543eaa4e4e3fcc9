"""A whole study, from a partly measured trait to judged loci."""
