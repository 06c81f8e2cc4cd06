#include "json/resync.h"

#define LONGEST_SPACE (4 * KIB)
#define MEMBERS_TO_TRY 16

void view_stuck(struct view *view, const struct strict *parser)
{
    /* The parser stops at the first byte of a UTF-8 sequence that the end cut short. */
    if (view->end - parser->stuck < ((unsigned char)*parser->stuck >= 0xc2 ? 4 : 1))
        view->starved = true;
}

const char *past_space(struct view *view, const char *p)
{
    for (size_t size = 0; size < LONGEST_SPACE && is_space(peek(view, p)); size++)
        p++;
    return p;
}

const char *past_value(struct view *view, const char *p)
{
    struct strict parser = {.scanner = view->scanner};
    const char *end = strict_value(&parser, p);
    if (end)
        peek(view, end);
    else
        view_stuck(view, &parser);
    return end;
}

const char *past_key(struct view *view, const char *p, struct slice *key)
{
    if (peek(view, p) != '"')
        return NULL;
    const char *end = past_plain(p + 1);
    end = *end == '"' ? end + 1 : past_value(view, p);
    if (!end)
        return NULL;
    *key = slice_between(p + 1, end - 1);
    end = past_space(view, end);
    return peek(view, end) == ':' ? end + 1 : NULL;
}

bool is_event_key(struct slice key)
{
    static const char *const keys[] = {"ph",   "cat", "name", "pid", "tid", "ts",   "dur",
                                       "args", "id",  "s",    "bp",  "tts", "tdur", NULL};
    return key.size <= 4 && slice_index(key, keys) >= 0;
}

static bool is_header_key(struct slice key)
{
    static const char *const keys[] = {"traceEvents",
                                       "traceName",
                                       "displayTimeUnit",
                                       "baseTimeNanoseconds",
                                       "INFO",
                                       "schemaVersion",
                                       "deviceProperties",
                                       "distributedInfo",
                                       "WARNING",
                                       "ERROR",
                                       NULL};
    return slice_index(key, keys) >= 0;
}

bool at_header_key(struct view *view, const char *p)
{
    /* The letter spares a search for the end of each string in a long run of rubbish. */
    struct slice key;
    return peek(view, p) == '"' && is_letter(peek(view, p + 1)) && past_key(view, p, &key) &&
           is_header_key(key);
}

bool at_event(struct view *view, const char *p)
{
    bool has_phase = false;
    bool has_other = false;
    for (int member = 0; member < MEMBERS_TO_TRY && peek(view, p) == (member ? ',' : '{');
         member++) {
        struct slice key;
        p = past_key(view, past_space(view, p + 1), &key);
        if (!p || (member == 0 && !is_event_key(key)))
            return false;
        has_phase = has_phase || slice_is(key, "ph");
        has_other = has_other || (is_event_key(key) && !slice_is(key, "ph"));
        if (has_phase && has_other)
            return true;
        p = past_value(view, past_space(view, p));
        if (!p)
            return false;
        p = past_space(view, p);
    }
    return false;
}

static bool has_trace_key(struct view *view, const char *p, int members)
{
    for (int member = 0; member < members && peek(view, p) == (member ? ',' : '{'); member++) {
        struct slice key;
        p = past_key(view, past_space(view, p + 1), &key);
        if (!p)
            return false;
        /* The short ones, INFO, WARNING and ERROR, may be those of a line of a log. */
        if (key.size > strlen("WARNING") && is_header_key(key))
            return true;
        p = member + 1 < members ? past_value(view, past_space(view, p)) : NULL;
        if (!p)
            return false;
        p = past_space(view, p);
    }
    return false;
}

bool at_trace(struct view *view, const char *p)
{
    return has_trace_key(view, p, 1);
}

bool at_any_trace(struct view *view, const char *p)
{
    return peek(view, p) == '[' ? at_event(view, past_space(view, p + 1))
                                : has_trace_key(view, p, MEMBERS_TO_TRY);
}

const char *next_event_after(struct view *view, const char *p)
{
    p = past_space(view, p + 1);
    if (peek(view, p) != ',')
        return NULL;
    p = past_space(view, p + 1);
    struct slice key;
    bool found =
        peek(view, p) == '{' && past_key(view, past_space(view, p + 1), &key) && is_event_key(key);
    return found ? p : NULL;
}

bool at_end_of_events(struct view *view, const char *p)
{
    p = past_space(view, p + 1);
    if (peek(view, p) == ',')
        return at_header_key(view, past_space(view, p + 1));
    return peek(view, p) == '}' && peek(view, past_space(view, p + 1)) == VIEW_END;
}

bool holds_event(struct view *view, const char *p, const char *end)
{
    for (; p < end; p++)
        if (*p == '{' && at_event(view, p))
            return true;
    return false;
}
