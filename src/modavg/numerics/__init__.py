"""Tools that know no statistics: vector instructions, polynomials, roots and threads."""
