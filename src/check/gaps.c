#include "check/gaps.h"

enum gap_kind gap_kind_of(enum rule rule)
{
    switch (rule) {
    /* The reader recovers every event from these faults of spelling and packing. */
    case RULE_BARE_QUOTE:
    case RULE_CONTROL_BYTE:
    case RULE_INVALID_UTF8:
    case RULE_BARE_BACKSLASH:
    case RULE_NON_FINITE_NUMBER:
    case RULE_BARE_WORD:
    case RULE_DECIMAL_COMMA:
    case RULE_BROKEN_MEMBER:
    case RULE_BAD_COMMA:
    case RULE_JSON_LINES:
    case RULE_QUOTED_NUMBER:
    case RULE_COMPRESSED_XPLANE:
    /* These concern only what viewers read. */
    case RULE_BAD_ARGS:
    case RULE_WRONG_TYPE:
    case RULE_BAD_HEADER:
    case RULE_BAD_ID:
    case RULE_INCOMPLETE_EVENT:
    case RULE_BROKEN_FLOW:
    case RULE_NO_HOST_PLANE:
    case RULE_BASE_BORROWED:
    /* The damage itself has a rule of its own. */
    case RULE_DAMAGED_TRACE_JSON:
    /* Profilers write these in sound recordings, and the importer allows for them. */
    case RULE_ZERO_LENGTH_STEPS:
    case RULE_STRAY_TIME:
    case RULE_BAD_DURATION:
    case RULE_UNPAIRED_SPAN:
    case RULE_UNCLOSED_CALL:
    case RULE_REPEATED_CORRELATION:
    case RULE_MERGED_RANKS:
        return GAP_NONE;

    case RULE_STEPS_COVER_LITTLE:
    case RULE_LEAN_COPY:
    /* A step ends with its kernels. Without them it is only as long as the host took. */
    case RULE_LAUNCHES_WITHOUT_KERNELS:
    case RULE_KERNELS_STOP_EARLY:
    case RULE_GRAPH_WITHOUT_KERNELS:
        return GAP_STEP_TIMES;

    /* The file is not to blame for these, but there is no trace where the user expects one. */
    case RULE_NO_EVENTS:
    case RULE_NO_PROFILE:
    case RULE_EMPTY_SESSION:
    case RULE_UNREADABLE_ENTRY:
    case RULE_UNREAD_FILE:
    case RULE_RIEGELI:
        return GAP_DATA;

    default:
        return rule_blame(rule) == BLAME_FILE ? GAP_DATA : GAP_NONE;
    }
}
