"""The sizes of an audit, which its options and its method both keep to."""

LEAST_AUDITED = 10
COMPONENTS = 20
