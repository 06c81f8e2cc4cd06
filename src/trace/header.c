#include "trace/header.h"

#include <pthread.h>

#include "json/number.h"

cJSON *json_load(struct slice text)
{
    /* cJSON keeps the place of its last error in a global. */
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    cJSON *json = text.size > 0 ? cJSON_ParseWithLength(text.at, text.size) : NULL;
    pthread_mutex_unlock(&lock);
    return json;
}

cJSON *header_load(const struct document *document, const char *key)
{
    /* cJSON refuses half of a surrogate pair, which JSON allows. */
    struct buffer text = {0};
    json_respell(&text, document_get(document, key), (struct dialect){.no_lone_surrogates = true});
    cJSON *json = json_load(buffer_slice(&text));
    buffer_free(&text);
    return json;
}

/* Of two members with one key, viewers take the last; cJSON would take the first. */
static const cJSON *last_member(const cJSON *object, const char *key)
{
    const cJSON *last = NULL;
    for (const cJSON *member = object ? object->child : NULL; member; member = member->next)
        if (member->string && strcmp(member->string, key) == 0)
            last = member;
    return last;
}

double json_number(const cJSON *object, const char *key, double otherwise)
{
    const cJSON *member = last_member(object, key);
    return cJSON_IsNumber(member) ? member->valuedouble : otherwise;
}

const char *json_string(const cJSON *object, const char *key, const char *otherwise)
{
    const cJSON *member = last_member(object, key);
    return cJSON_IsString(member) ? member->valuestring : otherwise;
}

static int64_t rank_like(const cJSON *info, const char *key)
{
    int64_t quoted;
    bool is_quoted = number_read_whole(slice_of(json_string(info, key, "")), &quoted);
    double value = json_number(info, key, is_quoted ? (double)quoted : -1);
    return value >= 0 && value <= INT32_MAX ? (int64_t)value : -1;
}

void header_read(struct header *header, const struct document *document)
{
    cJSON *info = header_load(document, "distributedInfo");
    *header = (struct header){
        .rank = rank_like(info, "rank"),
        .world_size = rank_like(info, "world_size"),
        .is_lightning = slice_is(document_get(document, "Framework"), "\"pytorch-lightning\""),
        .is_repaired = document_get(document, "tracefix").size > 0,
        .devices = header_load(document, "deviceProperties"),
    };
    cJSON_Delete(info);
    struct slice base = without_quotes(document_get(document, "baseTimeNanoseconds"));
    header->has_base = number_read(base, 0, &header->base) <= NUMBER_ROUNDED;
    if (!header->has_base)
        header->base = 0;
}

void header_free(struct header *header)
{
    cJSON_Delete(header->devices);
}
